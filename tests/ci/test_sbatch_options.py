"""What `slurm` asks of sbatch, which a stand-in records and refuses."""

import unittest

from support.pulls import PullTest

# It runs the task's script up to the command itself, as a node with four GPUs would.
SBATCH = """#!/bin/sh
for word; do case $word in --mem*) echo "asked $word" ;; --wrap=*) script=${word#--wrap=} ;; esac; done
CUDA_VISIBLE_DEVICES=0,1,2,3
case $script in *CUDA_VISIBLE*) eval "${script%%;*}" ;; esac
echo "sees $CUDA_VISIBLE_DEVICES."
exit 1
"""


class Options(PullTest):
    def test_a_task_gets_all_the_memory_and_only_the_gpus_that_were_asked_for(self):
        self.write("bin/sbatch", SBATCH).chmod(0o755)
        self.env["PATH"] = f"{self.folder}/bin:{self.env['PATH']}"
        for option, memory, gpus in (
            ("--gres=gpu:1", "--mem=0", "0"),
            ("--gres=tmp:9,gpu:a100:2", "--mem=0", "0,1"),
            ("--gpus-per-node=h100:3", "--mem=0", "0,1,2"),
            ("--gpus=2", "--mem=0", "0,1"),
            ("--mem-per-cpu=2G", "--mem-per-cpu=2G", "0,1,2,3"),
        ):
            with self.subTest(option):
                command = ["slurm", "--shards", 2, f"--sbatch={option}", "--", "gate"]
                message = self.refused(command, f"asked {memory}", f"sees {gpus}.")
                self.assertEqual(message.count("asked "), 1)


unittest.main()
