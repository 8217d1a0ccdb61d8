"""Checks that the settings files on trunk can be parsed, and have the right names."""

import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches

from stacktool.commands.doctor.findings import Finding, Level, failure
from stacktool.errors import StacktoolError, UsageError
from stacktool.forge.guarded import Forge
from stacktool.git.repository import Repository
from stacktool.policy.codeowners import CODEOWNERS_PATHS, CodeOwners
from stacktool.policy.config import GHSTACK_DIRECT, LABELER_PATH, POLICY_PATH, Policy, parse_policy
from stacktool.policy.files import NOT_UTF_8, STRAY_BYTE, broken, file_text
from stacktool.policy.labels import configured_rules, parse_labeler
from stacktool.policy.merge_rules import MERGE_RULES_PATH, parse_merge_rules
from stacktool.policy.verdicts import listing
from stacktool.stack.commits import readable
from stacktool.stack.descriptions import new_body
from stacktool.stack.limits import MAX_BODY
from stacktool.stack.pulls import View
from stacktool.workspace.trunk_files import read_code_owners

_READ = (POLICY_PATH, MERGE_RULES_PATH, LABELER_PATH, *CODEOWNERS_PATHS, GHSTACK_DIRECT)
_TEMPLATE = ".github/pull_request_template.md"
_FOLDERS = (".github", ".gitea", "docs", ".")


def examine_settings(repo: Repository, tip: str, view: View | None) -> tuple[Policy, list[Finding]]:
    """Check the settings files in the commit `tip`, and return the policy and the findings.

    If the policy file cannot be parsed, the default policy is returned.
    """
    blobs = {path: repo.objects.file(tip, path) for path in _READ}
    texts = {path: file_text(data) for path, data in blobs.items() if data is not None}
    policy, findings = Policy(), []
    try:
        policy = parse_policy(texts.get(POLICY_PATH))
    except StacktoolError as error:
        findings.append(failure("policy", error))
    configured_rules(policy.bot, lambda error: findings.append(_warning(error)))
    findings += _load(parse_merge_rules, texts.get(MERGE_RULES_PATH, ""), "problem")
    findings += _load(parse_labeler, texts.get(LABELER_PATH, ""), "warning")
    findings += _code_owners({path: texts[path] for path in CODEOWNERS_PATHS if path in texts})
    names = [*texts]
    if view and view.template:
        names.append("the pull request template")
        findings += _template(view.template)
    findings += _misnamed(repo, tip, lacks_template=bool(view and not view.template))
    if POLICY_PATH not in texts:
        names.append(f"the defaults, without a {POLICY_PATH}")
    return policy, findings or [Finding("policy", "ok", listing(names, limit=len(names)))]


def examine_owners(repo: Repository, forge: Forge, view: View) -> Iterator[Finding]:
    """Warn of code owners who do not exist or have no write access."""
    tip = view.trunk_tip
    found = tip and not repo.objects.missing([tip]) and read_code_owners(repo, tip)
    if not tip or not found:
        return
    try:
        void = sorted(forge.void_owners(tip, found.names))
    except StacktoolError as error:
        yield failure("policy", error, "warning")
    else:
        if void:
            text = f"{found.path} names owners who cannot write or do not exist: {', '.join(void)}"
            yield Finding("policy", "warning", text, "They are ignored. Replace them on trunk.")


def _load(parse: Callable[[str], object], text: str, level: Level) -> Iterator[Finding]:
    """Yield a finding if `parse` rejects the text of a settings file."""
    try:
        parse(text)
    except StacktoolError as error:
        yield failure("policy", error, level)


def _code_owners(texts: dict[str, str]) -> Iterator[Finding]:
    """Warn of CODEOWNERS files that are ignored, and of broken rules in the one that counts."""
    if not texts:
        return
    path, *others = texts
    for other in others:
        text = f"{other} is ignored, because {path} comes first"
        yield Finding("policy", "warning", text, f"Move its rules into {path}.")
    for rule in CodeOwners(texts[path], path).rules:
        if STRAY_BYTE in rule.pattern:
            yield _warning(broken(path, rule.line, NOT_UTF_8))
        if wrong := [f"`{owner}`" for owner in rule.owners if "@" not in owner]:
            problem = f"an owner is an @login, an @org/team or an e-mail address, not {wrong[0]}"
            yield _warning(broken(path, rule.line, problem))


def _template(template: str) -> Iterator[Finding]:
    """Yield a finding if the pull request template is too long or is not UTF-8."""
    if len(new_body("", template)) > MAX_BODY:
        text = f"the pull request template fills the {MAX_BODY:,} characters of a description"
        yield Finding("policy", "problem", text, "Shorten it on trunk.")
    elif "\0" in template or "\ufffd" in template:
        text = "the server garbles the pull request template"
        yield Finding("policy", "warning", text, "Save it as UTF-8 on trunk.")


def _misnamed(repo: Repository, tip: str, *, lacks_template: bool) -> Iterator[Finding]:
    """Warn of files whose names are nearly those of settings files, and so are ignored.

    The server chooses the template, so that name is only checked if the server found none.
    """
    wanted = {
        _normalised_name(path): path for path in reversed([*_READ, *[_TEMPLATE] * lacks_template])
    }
    for path in (path for folder in _FOLDERS for path in repo.objects.files_in(tip, folder)):
        near = get_close_matches(_normalised_name(path), wanted, n=1, cutoff=0.88)
        if near and path not in (*_READ, _TEMPLATE) and repo.objects.file(tip, path):
            right = wanted[near[0]]
            text = f"stacktool ignores {readable(path)}, and reads {right}"
            yield Finding("policy", "warning", text, "If you meant that file, rename it on trunk.")


def _normalised_name(path: str) -> str:
    """Reduce a path to a file name in which the usual misspellings are the same.

    It is in lower case, without hyphens, underscores, spaces, a leading dot or a final `.txt`, and
    `.yaml` becomes `.yml`. `codeowners.md` loses its suffix only if the path starts with a dot.
    """
    name = path.rpartition("/")[2].lower().removesuffix(".txt").replace(".yaml", ".yml")
    name = name.replace("codeowners.md", "codeowners") if path.startswith(".") else name
    return re.sub(r"[-_ ]|^\.", "", name)


def _warning(error: UsageError) -> Finding:
    return failure("policy", error, "warning")
