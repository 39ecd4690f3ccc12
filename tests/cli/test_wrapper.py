import os
import subprocess


def test_the_cpp_wrapper_runs_a_model(sedum_binary, tiny_model):
    result = subprocess.run(
        [sedum_binary.parent / "tests" / "sedum_tests", "--gtest_filter=Wrapper.*"],
        env=os.environ | {"SEDUM_TEST_MODEL": str(tiny_model)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "[       OK ]" in result.stdout
    assert "SKIPPED" not in result.stdout
