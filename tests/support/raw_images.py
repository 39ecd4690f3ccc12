"""Images that are given to the library as pixels."""

import ctypes
from ctypes import c_int32, c_size_t, c_void_p

from support import library

RGB, RGBA, BGRA, GREY = range(4)


class Pixels(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("format", c_int32), ("data", c_void_p)]
    _fields_ += [(name, c_size_t) for name in ("width", "height", "stride")]


class RawImage(library.Handle):
    kind = "image"

    def __init__(self, array, width, layout=RGB):
        shape = {"width": width, "height": len(array), "stride": array.strides[0]}
        pixels = library.options(Pixels, data=array.ctypes.data, format=layout, **shape)
        self.handle = library.create("image_create", pixels)
        self.url = library.invoke("image_url", library.String, self.handle).text()
