"""All that moves to hardware: the pilot and the onboard loop. None of it sees ground truth."""
