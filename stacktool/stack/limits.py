"""The limits that users can meet. `docs/reference/limits.md` says what happens past each.

The numbers of files and of branches have none.
"""

MAX_CHANGES = 200
"""The commits in one stack."""
MAX_TITLE = 256
"""The characters in a pull request's title, as on GitHub."""
MAX_BODY = 65_536
"""The characters in a description, a comment or a review's summary, as on GitHub."""
MAX_MESSAGE = 1_000_000
"""The characters in a commit message that `submit` will so much as parse."""
MAX_FILE_BYTES = 5_000_000
"""The size of a file whose lines are compared. A larger one is treated like a binary file."""
MAX_DIFF_BYTES = 5_000_000
MAX_DIFF_LINES = 50_000
"""The size of a diff that is shown. The files that do not fit are only named."""
MAX_DRAFT_BYTES = 20_000_000
"""The size of the file that `review --file` reads."""
