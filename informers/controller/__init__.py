"""From changes to reconciles: triggers, workers, and what a reconciler can do."""
