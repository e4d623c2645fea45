id: CartPole  # the newest version; for another, write env=CartPole-vN
