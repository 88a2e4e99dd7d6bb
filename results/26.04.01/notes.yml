5a4263be6e71:
  note: The source says that the layout of its MXFP8 row did not fit in NVFP4.
