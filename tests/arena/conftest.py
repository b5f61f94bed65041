import pytest


@pytest.fixture(autouse=True, scope="module")
def unjudged_reports():
    """Judging the games that a report shows takes longer than a small tournament."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("quintaquark.arena.report.page.MAX_JUDGED_PLIES", 0)
        yield
