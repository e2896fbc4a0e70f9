"""The two audio-visual recognisers that Wang, Wang, Zhou, Zhao and Qin adapt to dysarthric speech."""
