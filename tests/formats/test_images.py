import io
import warnings

import pytest
from game_data import write_files
from PIL import Image

from q3bsp.formats.assets.images import as_rgb, open_image
from q3bsp.formats.assets.pk3 import Assets


@pytest.mark.filterwarnings("error")
def test_an_image_is_read_with_no_warning_and_no_change_to_the_filters_that_all_threads_share(tmp_path):
    image, stream = Image.new("P", (2, 2), 1), io.BytesIO()
    image.putpalette([0, 0, 0, 10, 20, 30])
    image.save(stream, "PNG", transparency=b"\x40\x80")
    write_files(tmp_path, {"a.png": stream.getvalue()})
    filters = warnings.filters
    with Assets([tmp_path]) as assets, open_image(assets, "a.png") as opened:
        assert as_rgb(opened).getpixel((0, 0)) == (10, 20, 30)
        assert warnings.filters is filters
