import html
import re

import pytest
from markdown_it import MarkdownIt

from stacktool.bot.comments.answers import Answer, Quoted
from stacktool.stack.markdown import code


def shown(markdown):
    return html.unescape(re.sub(r"<[^>]*>", "", MarkdownIt().render(markdown)))


def test_backticks_in_the_name_of_a_check_stay_text(bot, origin):
    number, name = bot.pull_request("A"), "run `make *all*` twice"
    origin.report_check(origin.pulls[number].head_sha, name, "failure")
    bot.ask(number)

    bot.tick(status=None)

    assert name in shown(bot.reply(number))


@pytest.mark.parametrize("name", ["`a`", "a``b`", "*a* <b> [c](d)", "1. a", "- a", "+ a", "---"])
def test_a_name_is_shown_as_it_is(name):
    answer = Answer("done", f"Added {code(name)} and {code(name)}.", (Quoted(name),))

    assert shown(answer.comment(1)).count(name) == 3
