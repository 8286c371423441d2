"""The names by which netCDF-4 records its dimensions in HDF5."""

DIMENSION_NUMBER = "_Netcdf4Dimid"
"""An attribute of each dimension's dataset, which HDF5 calls a scale."""
DIMENSION_NUMBERS = "_Netcdf4Coordinates"
"""An attribute of each variable, with the numbers of its dimensions."""
NOT_A_VARIABLE = b"This is a netCDF dimension but not a netCDF variable."
"""The start of the scale's name, for a dimension that has no labels."""
NOT_A_COORDINATE = "_nc4_non_coord_"
"""The prefix of a variable that has the name of a dimension, but is not its labels."""
PROPERTIES = "_NCProperties"
"""An attribute of the file, which names the libraries that wrote it."""
_OF_HDF5_SCALES = ("CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST")
RESERVED = frozenset({DIMENSION_NUMBER, DIMENSION_NUMBERS, PROPERTIES, *_OF_HDF5_SCALES})
"""The attributes that a reader of netCDF does not see."""
