"""The parts of deep_agreement.py. reference.py and survey.py run under the engine's interpreter."""
