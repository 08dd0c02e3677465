# The program in test/pods/gate.
image: gate:local
# Where each hook says that it runs.
testURL: ""
# The heaviest Parcel that the web hook admits.
maxWeight: 10
