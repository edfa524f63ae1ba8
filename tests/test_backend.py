import subprocess
import sys


def test_keras_is_imported_only_when_it_is_asked_for():
    script = "import sys, hdsa.backend; assert 'keras' not in sys.modules; from tensorflow.keras import layers"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
