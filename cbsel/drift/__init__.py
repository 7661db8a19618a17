"""What has changed between earlier rows and later ones. No fits."""
