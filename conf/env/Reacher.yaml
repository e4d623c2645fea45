id: Reacher  # the newest version; for another, write env=Reacher-vN
