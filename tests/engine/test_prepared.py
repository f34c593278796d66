"""The statements that bypass psycopg's cursor behave as those that use it."""

import psycopg
import pytest

from bpmnkit.persistence.prepared import Prepared


@pytest.fixture
def connection(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection


def test_values_come_back_with_their_types(connection):
    sql = "SELECT $1::text, $2::bigint, $3::boolean, $4::text, 'ab'::bytea"
    assert Prepared(connection).rows(sql, ["é'\\😀", -(2**63), True, None]) == [("é'\\😀", -(2**63), True, None, b"ab")]


def test_text_is_never_cut_at_a_nul(connection):
    with pytest.raises(psycopg.DataError):
        Prepared(connection).rows("SELECT $1::text", ["a\0b"])


def test_an_error_keeps_its_class(connection):
    with pytest.raises(psycopg.errors.DivisionByZero):
        Prepared(connection).rows("SELECT 1 / $1::int", [0])


def test_a_statement_that_was_dropped_is_prepared_again(connection):
    prepared = Prepared(connection)
    prepared.rows("SELECT 1", [])
    connection.execute("DEALLOCATE ALL")
    assert prepared.rows("SELECT 1", []) == [(1,)]


def test_statements_in_a_transaction_are_left_to_the_cursor(connection):
    prepared = Prepared(connection)
    with connection.transaction():
        assert not prepared.takes("SELECT 1")
    assert prepared.takes("SELECT 1")
