"""The messages between the server and a worker arrive whole, however the socket cuts them."""

import socket
import threading
from contextlib import closing

import pytest

from taskmill.local.messages import READ_BYTES, Channel


def test_messages_that_share_a_read_or_take_many_arrive_in_order_and_then_the_end():
    messages = [("a", 1), (), ("b", b"x" * 9 * READ_BYTES), ("c", None), ("d",)]
    sender, receiver = map(Channel, socket.socketpair())

    def send():
        with closing(sender):
            for message in messages:
                sender.send(*message)

    with closing(receiver):
        assert not receiver.has_news(0)
        threading.Thread(target=send).start()
        assert [receiver.receive() for _ in messages] == messages
        with pytest.raises(EOFError):
            receiver.receive()


def test_a_message_that_was_read_with_the_one_before_is_still_news():
    sender, receiver = map(Channel, socket.socketpair())
    with closing(sender), closing(receiver):
        sender.send("first")
        sender.send("second")
        assert (receiver.receive(), receiver.has_news(0)) == (("first",), True)
        assert (receiver.receive(), receiver.has_news(0)) == (("second",), False)
