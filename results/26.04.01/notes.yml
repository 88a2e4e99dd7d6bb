9bc8a028c102:
  note: The source says that the layout of its MXFP8 row did not fit in NVFP4.
