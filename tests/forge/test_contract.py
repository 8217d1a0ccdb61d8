"""Runs the contract that every forge must keep, on the sandbox and on a real Gitea."""

from tools.harness.forge_contract import *  # noqa: F403
