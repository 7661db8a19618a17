# Also to MLflow, with the mlflow extra. Its own variables say where.
name: mlflow
