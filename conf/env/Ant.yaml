id: Ant  # the newest version; for another, write env=Ant-vN
