b2f0fcd71635: {withdrawn: One node was slow.}
8b01143cf02b: {note: A note.}
92b7d58c6483: {note: A note on a cited row.}
