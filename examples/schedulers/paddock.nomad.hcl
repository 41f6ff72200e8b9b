# nomad job run -var base=report paddock.nomad.hcl
# nomad job dispatch paddock job.json
variable "base" {
  description = "A profile in /etc/paddock/profiles on every client"
  type        = string
}

variable "out" {
  description = "Where outputs are published. Share it among the clients, so that a retry on another sees them"
  type        = string
  default     = "/var/spool/paddock/nomad"
}

variable "paddock" {
  type    = string
  default = "/usr/local/bin/paddock"
}

variable "retry_delay" {
  type    = string
  default = "30s"
}

variable "memory" {
  description = "MB for the task: the base profile's limit, and some for Paddock's helpers"
  type        = number
  default     = 2560
}

job "paddock" {
  type = "batch"

  parameterized {
    payload = "required"
  }

  group "run" {
    # Each try has the same id. One that finds the outputs published ends as already_done.
    restart {
      attempts = 0
      mode     = "fail"
    }

    reschedule {
      attempts       = 2
      interval       = "24h"
      delay          = var.retry_delay
      delay_function = "constant"
      unlimited      = false
    }

    task "paddock" {
      driver       = "raw_exec"
      kill_signal  = "SIGTERM"
      kill_timeout = "30s"

      dispatch_payload {
        file = "job.json"
      }

      env {
        PADDOCK = var.paddock
        BASE    = var.base
        OUT     = var.out
      }

      # The dispatched job "paddock/dispatch-X" becomes the run "dispatch-X".
      config {
        command = "/bin/sh"
        args = [
          "-c",
          "exec \"$PADDOCK\" job \"$BASE\" --redact all --id \"$(basename \"$NOMAD_JOB_ID\")\" --out \"$OUT\" --result local/result.json <local/job.json",
        ]
      }

      resources {
        memory = var.memory
      }
    }
  }
}
