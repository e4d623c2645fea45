id: Hopper  # the newest version; for another, write env=Hopper-vN
