"""The oracle accepts what is right and no more, since a lax one would let the simulation find nothing."""

from tests.simulation.oracle import excusable, outcomes
from tests.simulation.texts import Line, fresh

WEB, WEB_PORT, DB, DB_PORT = SEEN = fresh(["web:", "  port: 80", "db:", "  port: 80"])
MEANT = (WEB, Line(WEB_PORT.id, "  port: 81"), DB, DB_PORT)


def texts(results):
    return {"|".join(line.text.strip() for line in lines) for lines in results}


def test_an_edit_follows_its_line_and_its_twin_is_no_excuse():
    swapped = (DB, DB_PORT, WEB, WEB_PORT)

    assert texts(outcomes(SEEN, SEEN, MEANT, swapped)) == {"db:|port: 80|web:|port: 81"}
    assert texts(excusable(SEEN, SEEN, MEANT, swapped)) == {"db:|port: 80|web:|port: 81"}


def test_an_edit_of_a_line_that_the_user_changed_or_deleted_must_be_refused():
    for present in [(WEB, Line(WEB_PORT.id, "  port: 90"), DB, DB_PORT), (DB, DB_PORT)]:
        assert not outcomes(SEEN, SEEN, MEANT, present)
        assert not excusable(SEEN, SEEN, MEANT, present)


def test_an_edit_of_a_copy_is_no_excuse_while_the_texts_show_that_there_are_two():
    present = (WEB, WEB_PORT, *fresh(["api:", "  port: 80"]), DB, DB_PORT)

    assert texts(excusable(SEEN, SEEN, MEANT, present)) == {"web:|port: 81|api:|port: 80|db:|port: 80"}


def test_a_line_that_either_of_two_could_have_become_is_no_excuse():
    meant = (*SEEN[:3], Line(DB_PORT.id, "  port: 81"))

    assert not excusable(SEEN, SEEN, meant, (WEB, WEB_PORT))


def test_a_line_that_was_deleted_and_typed_again_is_excused():
    present = (WEB, *fresh(["  port: 80"]), DB, DB_PORT)

    assert not outcomes(SEEN, SEEN, MEANT, present)
    assert texts(excusable(SEEN, SEEN, MEANT, present)) == {"web:|port: 81|db:|port: 80"}


def test_new_lines_go_anywhere_among_what_was_typed_at_their_place():
    meant = (WEB, *fresh(["agent"]), *SEEN[1:])
    present = (WEB, *fresh(["user"]), *SEEN[1:])

    assert texts(outcomes(SEEN, SEEN, meant, present)) == {
        "web:|agent|user|port: 80|db:|port: 80",
        "web:|user|agent|port: 80|db:|port: 80",
    }
