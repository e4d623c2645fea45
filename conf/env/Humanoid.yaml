id: Humanoid  # the newest version; for another, write env=Humanoid-vN
