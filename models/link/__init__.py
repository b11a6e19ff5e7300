"""The pair-link model: which earlier message does a message answer?"""
