import pytest
from support.library import BUILD
from support.packaging import check_packaging


def test_the_library_is_fit_to_ship():
    if "CMAKE_BUILD_TYPE:STRING=Release" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("only a release build is shipped")
    check_packaging(BUILD / "libsedum.so")
