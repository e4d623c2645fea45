id: Pendulum  # the newest version; for another, write env=Pendulum-vN
