import pytest
import sqlalchemy as sa

from tests.application.support import ledger


@pytest.fixture
def database(url, engine):
    """The application's own SQLAlchemy engine on the same database, with its own table."""
    database = sa.create_engine(url.replace("postgresql://", "postgresql+psycopg://"))
    ledger.metadata.create_all(database)
    yield database
    database.dispose()
