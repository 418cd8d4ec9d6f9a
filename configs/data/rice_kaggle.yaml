name: rice_kaggle
