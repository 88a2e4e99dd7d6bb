b42cbf5e96ca: {note: A note.}
