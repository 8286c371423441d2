"""Flat netCDF-4 files, through h5py.

A netCDF-4 file is an HDF5 file that follows a few conventions. h5netcdf follows them too, but it
looks each dimension up in the file dozens of times for every variable, which takes ten times as
long as all else in a small run. The tests hold these files to those that it writes.
"""
