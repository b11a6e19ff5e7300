"""`unbraid token`: tokens for the JSON API."""

from pathlib import Path

import click

from bot.cli._access import database_for, user_option
from bot.cli._options import config_option
from models.errors import UnbraidError


@click.group()
def command() -> None:
    """Create, list and revoke tokens for the JSON API."""


@command.command()
@click.argument("name")
@user_option
@click.option("--may-correct", is_flag=True, help="Let it make corrections. Without this it only reads.")
@config_option
def create(name: str, user: str | None, may_correct: bool, config_file: Path) -> None:
    """Print a new token. It cannot be shown again."""
    from bot.core.config import load_config
    from bot.threads import access
    from storage.visibility import OPERATOR

    with database_for(load_config(config_file), user) as connection:
        secret = access.new_token(connection, user or OPERATOR, name, may_correct=may_correct)
    click.echo(secret)


@command.command("list")
@config_option
def list_tokens(config_file: Path) -> None:
    """List everyone's tokens: id, owner, rights and name."""
    from bot.core.config import load_config
    from storage import credentials
    from storage.visibility import OPERATOR, user_id_of

    with database_for(load_config(config_file), None) as connection:
        tokens = credentials.tokens(connection, OPERATOR)
    for token in tokens:
        rights = "corrects" if token.may_correct else "reads"
        click.echo(f"{token.id}\t{user_id_of(token.user) or 'operator'}\t{rights}\t{token.name}")


@command.command()
@click.argument("token_id", metavar="ID", type=click.IntRange(1, 2**62))
@config_option
def revoke(token_id: int, config_file: Path) -> None:
    """Revoke a token, at once."""
    from bot.core.config import load_config
    from storage import credentials
    from storage.visibility import OPERATOR

    with database_for(load_config(config_file), None) as connection:
        if not credentials.revoke_token(connection, OPERATOR, token_id):
            raise UnbraidError(f"There is no token {token_id}. `unbraid token list` shows the ids.")
    click.echo(f"Revoked token {token_id}.")
