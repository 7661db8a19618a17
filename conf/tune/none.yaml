# Run the selector once, as configured.
method: none
