# Results go to the run folder alone.
name: none
