import pytest

from deploytool.selection.dataset import write_document
from deploytool.selection.drawing.screens import draw_screen


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Small drawn screens. By their names, these twelve documents fall into all three splits."""
    root = tmp_path_factory.mktemp("data")
    for document in (*range(11), 34):
        screens = [(f"{n:02}", *(part[:640, :960] for part in draw_screen(f"test/{document}/{n}"))) for n in range(2)]
        write_document(root / "drawn" / str(document), "unique", "text", screens)
    return root
