"""`unbraid login` and `unbraid token`: who gets into the console and the API."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import click

from bot.cli.options import config_option
from bot.core.config import Config
from bot.core.services import open_database
from bot.threads import access
from models.errors import UnbraidError
from storage import credentials
from storage.database import Connection
from storage.visibility import OPERATOR, user_id_of

user_option = click.option(
    "--user",
    metavar="@USER:SERVER",
    help="For this person. Without it, for the operator, who sees every room.",
)


@contextmanager
def database_for(config: Config, user: str | None, *, must_moderate: bool = True) -> Iterator[Connection]:
    """A transaction, once it is clear that the user moderates a room, or at least is in one."""
    with closing(open_database(config)) as database, database.write() as connection:
        rooms_of, verb = (access.moderated, "moderates") if must_moderate else (access.readable, "is in")
        if user is not None and not rooms_of(connection, user):
            raise UnbraidError(
                f"{user!r} {verb} no room that the bot is in. Give an id like @ada:example.org."
            )
        yield connection


@click.command()
@user_option
@click.option("--revoke", is_flag=True, help="End their sessions, links and API tokens instead.")
@config_option
def login(user: str | None, revoke: bool, config: Config) -> None:
    """Print a link that logs in to the console once, within ten minutes."""
    with database_for(config, None if revoke else user, must_moderate=False) as connection:
        if revoke:
            count = credentials.revoke_all(connection, user or OPERATOR, *credentials.CredentialKind)
            said = f"Ended {count} of {user or 'the operator'}'s sessions, links and tokens."
        else:
            said = access.login_link(connection, config, user or OPERATOR)
    click.echo(said)


@click.group()
def token() -> None:
    """Create, list and revoke tokens for the JSON API."""


@token.command()
@click.argument("name")
@user_option
@click.option("--may-correct", is_flag=True, help="Let it make corrections. Without this it only reads.")
@config_option
def create(name: str, user: str | None, may_correct: bool, config: Config) -> None:
    """Print a new token. It cannot be shown again."""
    with database_for(config, user) as connection:
        secret = access.new_token(connection, user or OPERATOR, name, may_correct=may_correct)
    click.echo(secret)


@token.command("list")
@config_option
def list_tokens(config: Config) -> None:
    """List everyone's tokens: id, owner, rights and name."""
    with database_for(config, None) as connection:
        tokens = credentials.tokens(connection, OPERATOR)
    for token in tokens:
        rights = "corrects" if token.may_correct else "reads"
        click.echo(f"{token.id}\t{user_id_of(token.user) or 'operator'}\t{rights}\t{token.name}")


@token.command()
@click.argument("token_id", metavar="ID", type=click.IntRange(1, 2**62))
@config_option
def revoke(token_id: int, config: Config) -> None:
    """Revoke a token, at once."""
    with database_for(config, None) as connection:
        if not credentials.revoke_token(connection, OPERATOR, token_id):
            raise UnbraidError(f"There is no token {token_id}. `unbraid token list` shows the ids.")
    click.echo(f"Revoked token {token_id}.")
