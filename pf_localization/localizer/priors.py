"""Every number that the belief's decisions rest on. Odds are in nats: 4.6 is 100 to 1."""

# The state
SURE = 0.99  # the share of the belief from which one hypothesis is tracked
HOLDS = 0.5  # and the share under which it no longer is
BLIND = 3.0  # m of σ in every direction from which a pose is none, even on the map
LOOK_ALIKE = 2.0  # odds within which places fit equally well
NEGLIGIBLE = 10.0  # odds against a hypothesis at which it is dropped
MAX_HYPOTHESES, MAX_CLOUDS = 32, 4  # that are followed, and of those with particles

# What is believed before any scan is compared with the map, each as odds over one far place
UNMAPPED_PLACES = 0.0  # of "somewhere that this map does not show", taken together
GIVEN_POSE = 13.0  # of a pose that a user or a program gives
EXACT_POSE = 4.0  # more for one that a match leaves where it is: it was no rough click
RIGHT_MAP = 8.0  # the most odds that those two give, at first, over a wrong pose or map
CABIN = 8.0  # unmapped things that it may see; each further one takes a nat off those odds
PLACEHOLDER = 2.0  # of a given (0, 0, 0), which programs send when they know nothing
SAVED_POSE = 30.0  # of the pose before a restart, less what its scan says of a break
AFTER_BREAK = 2.0  # of the place where the robot was before a break
# and for a tracked pose
UNBROKEN_TRACK = 22.0  # the most odds that it has over "somewhere else"
OVERRULED = 5.0  # the odds of a given pose over it
FADING = 1.0  # what its rivals lose for each m that it holds
EDIT = 0.8  # the share of its confirmed things that a new map keeps, if it is the same place

# A stream of outside positions
FIX_OUTLIERS = 0.1  # their share
FIX_INTERVAL = 0.5  # s within which two share their error
FIXES_REMEMBERED = 15

# How stale the map is here. For each level: its probability, and the nats for a thing that is
# right on a wall, near one, new, and seen through, against a place that only happens to fit.
STALENESS = (
    (0.85, 0.9, 0.3, -3.5, -1.6),  # fresh
    (0.10, 0.45, -0.1, -0.6, -1.1),  # doors and stock have moved
    (0.05, 0.55, 0.55, -0.35, -1.4),  # a rough plan of the building alone
)
MAP_ENDS = 0.01  # the share of places from which the robot sees past the map's edge
UNMAPPED_VIEW = 10.0  # the odds against a view that is wholly unmapped, anywhere else
INDEPENDENT_THINGS = 30.0  # changes come in groups, so more things than this add ever less
REFUTING = 4.0  # how much more the balance counts against a place than for it: look-alikes abound
FULL_VIEW = 20.0  # things from which it does so in full: a few may all be people

# How far the map's own geometry is from the world's
DISTORTION = (0.01, 0.003)  # m and rad for each √m, unless the drive shows more
MAX_SCALE_ERROR, RESCALE_EVERY = 0.05, 1.0  # of a drawn plan, and the m between the looks for it
ROUGH = 0.15  # the share of the confirmed things that are only near their wall, which starts one
SCALE_KNOWN = 20  # looks that find no such thing, after which the scale stays
MAP_FLOOR = (0.3, 0.006)  # cells, rad: what no number of scans removes
SHIFTED = 0.14  # m from where it is expected, beyond its uncertainty, past which a thing has moved
SETTLED = 0.8  # the share of the places along an uncertain axis that a match must hold
SHIFTED_TOGETHER = 5.0  # the odds against things being moved as one, as racks are
BENT = 4.6  # the evidence of one scan for a turned pose nearby, from which it is taken
REALIGN_EVERY = 0.5  # m between the looks for such a pose, while scans fit badly
