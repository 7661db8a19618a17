# Fits run on the Dask cluster at compute.address, or on a local one.
backend: dask
