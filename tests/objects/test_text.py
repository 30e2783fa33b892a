from informers.cli import printable


def test_only_what_a_terminal_would_obey_is_escaped():
    assert printable("größe 大 \x1b[2J\nerror\u202e") == r"größe 大 \x1b[2J\nerror\u202e"
