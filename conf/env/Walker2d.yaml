id: Walker2d  # the newest version; for another, write env=Walker2d-vN
