"""Every number that the belief's decisions rest on. Odds are in nats: 4.6 is 100 to 1."""

# The state
SURE = 0.99  # the share of the belief from which one hypothesis is tracked
HOLDS = 0.5  # and the share under which it no longer is
NEGLIGIBLE = 12.0  # odds against a hypothesis at which it is dropped
MAX_HYPOTHESES, MAX_CLOUDS = 32, 4  # that are followed, and of those with particles

# What is believed before any scan is compared with the map, each as odds over one far place
UNMAPPED_PLACES = 3.0  # of "somewhere that this map does not show", taken together
GIVEN_POSE = 19.0  # of a pose that a user or a program gives
EXACT_POSE = 4.0  # more for one that a match leaves where it is: it was no rough click
SHIFTED_TOGETHER = 5.0  # the odds against things being moved as one, as racks are
PLACEHOLDER = 2.0  # of a given (0, 0, 0), which programs send when they know nothing
AFTER_BREAK = 3.0  # of the place where the robot was before a break
# and for a tracked pose
UNBROKEN_TRACK = 14.0  # the most odds that it has over "somewhere else"
OVERRULED = 5.0  # the odds of a given pose over it
FADING = 1.0  # what its rivals lose for each m that it holds

# A stream of outside positions
FIX_OUTLIERS = 0.1  # their share
FIX_INTERVAL = 0.5  # s within which two share their error
FIXES_REMEMBERED = 15

# How stale the map is here. For each level: its probability, and the nats for a thing that is
# confirmed, new, and seen through, against a place that only happens to fit.
STALENESS = (
    (0.45, 0.5, -1.7, -2.5),  # fresh
    (0.45, 0.3, -0.35, -0.8),  # doors and stock have moved
    (0.1, 0.15, -0.05, -0.6),  # only the building is mapped
)
INDEPENDENT_THINGS = 40.0  # changes come in groups, so more things than this add ever less

# How far the map's own geometry is from the world's
DISTORTION = (0.01, 0.003)  # m and rad for each √m, unless the drive shows more
BENT = 4.6  # the odds against a pose nearby that is turned
REALIGN_EVERY = 0.5  # m of travel between the looks for such a pose
MAP_FLOOR = (0.3, 0.006)  # cells, rad: what no number of scans removes
SHIFTED = 0.14  # m from where it is expected, beyond its uncertainty, past which a thing has moved
