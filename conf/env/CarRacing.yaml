# Driving from pixels. Needs the box2d extra.
id: CarRacing
action_repeat: 4  # at 50 frames a second, single frames barely differ
frame_stack: 2
