# Needs the pybullet extra.
id: pybullet_envs_gymnasium:Walker2DBulletEnv
