description: The racy twin's scenario, run on the program in this directory.
include: [../../racy/approve-by-name/scenario.yaml]
