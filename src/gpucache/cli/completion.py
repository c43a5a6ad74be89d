"""Print a script that completes commands and options in a shell.

examples:
  eval "$(gpucache completion bash)"          in ~/.bashrc
  eval "$(gpucache completion zsh)"           in ~/.zshrc, after compinit
  gpucache completion fish | source           in ~/.config/fish/config.fish"""

import argparse

from gpucache import cli


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def execute(args: argparse.Namespace) -> int:
    import shtab

    parser = cli.build_parser(cli.command_names())
    _offer_paths(parser, {"FILE": shtab.FILE, "CMD": shtab.FILE, "DIR": shtab.DIRECTORY})
    print(shtab.complete(parser, args.shell))
    return 0


def _offer_paths(parser: argparse.ArgumentParser, by_metavar: dict[str, object]) -> None:
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                _offer_paths(command, by_metavar)
        elif how := by_metavar.get(str(action.metavar).partition(".")[0]):
            vars(action)["complete"] = how
