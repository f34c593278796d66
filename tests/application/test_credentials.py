import pytest

from bpmnkit import InvalidInput


def test_a_session_cannot_renew_itself(memory):
    credentials = memory.credentials
    code = credentials.create_sign_in_code(credentials.create_key("k").secret)
    session = credentials.open_session(code)
    assert credentials.verify(session).name == "k"
    assert credentials.open_session(code) is credentials.open_session(session) is None
    with pytest.raises(InvalidInput, match="valid API key or token"):
        credentials.create_sign_in_code(session)


@pytest.mark.parametrize("credential", [None, "", b"bpk_"])
def test_what_is_no_credential_stands_for_nobody(memory, credential):
    assert memory.credentials.verify(credential) is memory.credentials.open_session(credential) is None
