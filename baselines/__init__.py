"""The papers' models, as starter kits. Bundles carry this file, so it imports nothing."""
