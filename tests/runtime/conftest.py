import pytest
from support import library
from support.checkpoints import FAMILIES, write_checkpoint

# Like Qwen's, it opens a thought that it leaves out of earlier turns.
THINKING = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}{{ '<|im_start|>assistant\n?' }}"
)


@pytest.fixture(scope="session")
def family_file(tmp_path_factory):
    """Gives a family's tiny model at int4."""
    root = tmp_path_factory.mktemp("families")

    def file_of(family):
        path = root / family / "int4.sedum"
        if not path.exists():
            write_checkpoint(path.parent, **FAMILIES[family])
            (path.parent / "chat_template.jinja").write_text(THINKING)
            library.convert(path.parent, path)
        return path

    return file_of


@pytest.fixture(autouse=True)
def no_ceiling():
    yield
    library.set_ceiling(0)
