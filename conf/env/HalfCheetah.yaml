id: HalfCheetah  # the newest version; for another, write env=HalfCheetah-vN
