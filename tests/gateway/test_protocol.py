"""What agents and control planes of other releases rely on."""

import msgspec

from informers import Key
from informers_examples.gateway import protocol
from informers_examples.gateway.control.hub import Release
from informers_examples.gateway.control.identity import SECRET_NAME
from informers_examples.gateway.names import agent_name
from informers_examples.gateway.protocol import FORMAT, Configuration, Push, Reply, decode


def test_a_push_of_format_2():
    assert Release(7, 1, Configuration()).message == b'{"format":2,"serial":7,"configuration":{}}'
    later = b'{"format":2,"serial":7,"configuration":{"later":1},"later":1}'
    assert decode(later, Push) == Push(2, 7, Configuration())


def test_a_reply_of_format_2():
    for error, message in (
        (None, b'{"format":2,"serial":7}'),
        ("no", b'{"format":2,"serial":7,"error":"no"}'),
    ):
        assert msgspec.json.encode(Reply(FORMAT, 7, error)) == message
        assert decode(message[:-1] + b',"later":1}', Reply) == Reply(2, 7, error)


def test_the_names_in_stored_tokens_and_certificates():
    assert protocol.AUDIENCE == protocol.SERVER_NAME == "informers-gateway"
    assert SECRET_NAME == "informers-gateway-tls"
    assert agent_name(Key("shop", "edge.example.com")) == "nginx-edge-example-com-f07ec6c2aa9b"
