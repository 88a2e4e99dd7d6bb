e31c830aa3de:
  note: The source puts this figure down to a known fault, NVIDIA/cudnn-frontend issue 256.
b13138c10c35:
  note: The source puts this figure down to a known fault, NVIDIA/cudnn-frontend issue 256.
