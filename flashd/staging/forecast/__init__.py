"""What a forecast needs beyond a plain job: origins, seasons, and a trend that goes on."""
