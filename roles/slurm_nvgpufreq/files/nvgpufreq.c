/* Runs the script that plugstack.conf gives as its argument, before and after each job. */
#include <errno.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include <slurm/slurm.h>
#include <slurm/spank.h>

#if (SLURM_VERSION_NUMBER >> 8) != RUNNING_RELEASE
#error "These headers belong to another Slurm release than the one that this node runs."
#endif

SPANK_PLUGIN(nvgpufreq, 1);

static int run(int count, char **arguments, const char *hook)
{
    int status;
    pid_t child = count == 1 ? fork() : -1;

    if (child == 0) {
        execl(arguments[0], arguments[0], hook, (char *)NULL);
        _exit(127);
    }
    while (child > 0 && waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            child = -1;
    if (child > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 0)
        return 0;
    slurm_error("[SLURM-NVGPUFREQ][ERR] %s failed. See the node's syslog.", hook);
    return -1;
}

int slurm_spank_job_prolog(spank_t spank, int count, char **arguments)
{
    (void)spank;
    return run(count, arguments, "spank-prolog");
}

int slurm_spank_job_epilog(spank_t spank, int count, char **arguments)
{
    (void)spank;
    return run(count, arguments, "spank-epilog");
}
