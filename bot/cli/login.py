"""`unbraid login`: a link to the console."""

from pathlib import Path

import click

from bot.cli._access import database_for, user_option
from bot.cli._options import config_option


@click.command()
@user_option
@click.option("--revoke", is_flag=True, help="End their sessions, links and API tokens instead.")
@config_option
def command(user: str | None, revoke: bool, config_file: Path) -> None:
    """Print a link that logs in to the console once, within ten minutes."""
    from bot.core.config import load_config
    from bot.threads import access
    from storage import credentials
    from storage.visibility import OPERATOR

    config = load_config(config_file)
    with database_for(config, None if revoke else user, must_moderate=False) as connection:
        if revoke:
            count = credentials.revoke_all(connection, user or OPERATOR, *credentials.CredentialKind)
            said = f"Ended {count} of {user or 'the operator'}'s sessions, links and tokens."
        else:
            said = access.login_link(connection, config, user or OPERATOR)
    click.echo(said)
